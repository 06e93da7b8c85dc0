-- | A service that counts its requests lazily, for as many seconds as it is told. With @fixed@ it counts strictly.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Data.IORef
import GHC.Clock
import System.Environment

main :: IO ()
main = do
  seconds : rest <- getArgs
  end <- (+ read seconds) <$> getMonotonicTime
  served <- newIORef (0 :: Integer)
  let count = if null rest then modifyIORef else modifyIORef'
      serve = do
        forM_ [1 .. 5000] $ \size -> count served (+ size)
        threadDelay 10000
        now <- getMonotonicTime
        when (now < end) serve
  serve
  readIORef served >>= \total -> when (length rest > 1) (print total)
