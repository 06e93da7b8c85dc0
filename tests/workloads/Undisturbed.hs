-- | @undisturbed [STEPS]@ prints @ready@, and then computes, makes system calls with timeouts and takes signals until
-- its input ends. A thread counts to STEPS between its calls. Last it prints what undisturbed.c counted, and how many
-- of its own sums were wrong.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Data.IORef
import Data.Maybe
import Foreign.C
import System.Environment
import System.IO

foreign import ccall unsafe "start_calls" startCalls :: CInt -> IO ()
foreign import ccall safe "finish_calls" finishCalls :: CLong -> IO ()

triangle :: Integer -> Integer
triangle n = sum (map (read . show) [1 .. n])
{-# NOINLINE triangle #-}

main :: IO ()
main = do
  startCalls . maybe 5000 read . listToMaybe =<< getArgs
  wrong <- newIORef 0
  _ <- forkIO $ forM_ (cycle [200 .. 400]) $ \n -> do
    when (2 * triangle n /= n * (n + 1)) (modifyIORef wrong (+ 1))
    threadDelay 1000
  putStrLn "ready" >> hFlush stdout
  _ <- isEOF
  finishCalls =<< readIORef wrong
