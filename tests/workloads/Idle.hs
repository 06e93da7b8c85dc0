-- | Prints @ready@, and then does nothing for ten minutes.
module Main (main) where

import Control.Concurrent
import System.IO

main :: IO ()
main = putStrLn "ready" >> hFlush stdout >> threadDelay 600000000
