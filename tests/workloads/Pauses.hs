{-# LANGUAGE BangPatterns #-}
-- usage: pauses MODE ROUNDS. The main thread allocates and keeps a growing map, so that it collects often. By MODE, a
-- second thread on another capability keeps it waiting, or not.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.Bits
import Data.IORef
import qualified Data.IntMap.Strict as Map
import Data.List (foldl')
import Foreign.C
import GHC.Conc (labelThread, par)
import System.Environment
import System.IO
import System.Mem

foreign import ccall unsafe "usleep" unsafeSleep :: CUInt -> IO CInt
foreign import ccall unsafe "spin_for" unsafeSpin :: CUInt -> IO ()
foreign import ccall safe "spin_for" safeSpin :: CUInt -> IO ()

-- Each has work left after its call, so that its frame is on the stack.
sleeper, spinner, polite :: IORef Int -> CUInt -> IO ()
sleeper done micros = unsafeSleep micros >> modifyIORef' done (+ 1)
spinner done micros = unsafeSpin micros >> modifyIORef' done (+ 2)
polite done micros = safeSpin micros >> modifyIORef' done (+ 3)
{-# NOINLINE sleeper #-}
{-# NOINLINE spinner #-}
{-# NOINLINE polite #-}

tightLoop :: Int -> Int -> Int
tightLoop 0 !x = x
tightLoop n !x = tightLoop (n - 1) (x * 6364136223846793005 `xor` shiftR x 29 + 1)
{-# NOINLINE tightLoop #-}

churn :: Int -> Map.IntMap Int -> Map.IntMap Int
churn step kept = foldl' (\m k -> Map.insertWith (+) ((k * 7919) `mod` (4000 * step)) k m) kept [1 .. 20000]
{-# NOINLINE churn #-}

main :: IO ()
main = do
  [mode, rounds] <- getArgs
  done <- newIORef 0
  let beside action = void . forkOn 1 $ do
        myThreadId >>= (`labelThread` mode)
        forever (action >> yield)
  case mode of
    "sleep" -> beside (sleeper done 60000)
    "spin" -> beside (spinner done 60000)
    "short" -> beside (spinner done 600)
    "hang" -> beside (threadDelay 700000 >> sleeper done 60000000)
    "safe" -> beside (polite done 20000)
    "loop" -> beside (readIORef done >>= evaluate . tightLoop 40000000 >>= writeIORef done)
    "crowd" -> replicateM_ 5 . forkOn 0 . forever $ readIORef done >>= evaluate . (`churn` Map.empty) . (+ 1)
    "sparks" -> forM_ [1 .. 100] $ \n -> let x = tightLoop 1000 n in x `par` pure ()
    "grow" -> threadDelay 1500000 >> setNumCapabilities 3 >> threadDelay 500000
    "late" -> replicateM_ 1000 performMajorGC >> putStrLn "ready" >> hFlush stdout
    _ -> pure ()
  result <- newEmptyMVar
  _ <- forkOn 0 $ foldM (\m step -> evaluate (churn step m)) Map.empty [1 .. read rounds] >>= putMVar result
  takeMVar result >>= print . Map.size
