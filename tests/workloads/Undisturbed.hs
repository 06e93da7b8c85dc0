-- | @undisturbed@ prints @ready@, and then computes, makes system calls with timeouts and takes signals until its input
-- ends. Last it prints what undisturbed.c counted, and how many of its own sums were wrong.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Data.IORef
import Foreign.C
import System.IO

foreign import ccall unsafe "start_calls" startCalls :: IO ()
foreign import ccall safe "finish_calls" finishCalls :: CLong -> IO ()

triangle :: Integer -> Integer
triangle n = sum (map (read . show) [1 .. n])
{-# NOINLINE triangle #-}

main :: IO ()
main = do
  startCalls
  wrong <- newIORef 0
  _ <- forkIO $ forM_ (cycle [200 .. 400]) $ \n -> do
    when (2 * triangle n /= n * (n + 1)) (modifyIORef wrong (+ 1))
    threadDelay 1000
  putStrLn "ready" >> hFlush stdout
  _ <- isEOF
  finishCalls =<< readIORef wrong
