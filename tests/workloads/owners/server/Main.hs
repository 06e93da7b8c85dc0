module Main (main) where

import Api
import Control.Concurrent
import Data.IORef
import Network.Wai.Handler.Warp
import System.IO

main :: IO ()
main = do
  players <- newIORef [Player ("player" ++ show n) (n * 7919 `mod` 10007) | n <- [1 .. 8000]]
  stopped <- newEmptyMVar
  withApplication (pure (application (readIORef players) (putMVar stopped ()))) $ \port -> do
    print port
    hFlush stdout
    takeMVar stopped
