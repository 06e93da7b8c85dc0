-- | One thread reads a slow device through an unsafe call, while another prints reports. @fixed@ makes the call safe.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Foreign.C
import System.Environment

foreign import ccall unsafe "usleep" unsafeSleep :: CUInt -> IO CInt
foreign import ccall safe "usleep" safeSleep :: CUInt -> IO CInt

readSensor :: Bool -> IO ()
readSensor safe = forever ((if safe then safeSleep else unsafeSleep) 10000 >> yield)

report :: Int -> Int
report n = length (concatMap show [n .. n + 100000])

main :: IO ()
main = do
  fixed <- (== ["fixed"]) <$> getArgs
  done <- newEmptyMVar
  _ <- forkOn 1 (readSensor fixed)
  _ <- forkOn 0 (mapM (evaluate . report) [1 .. 40] >>= putMVar done . sum)
  takeMVar done >>= print
