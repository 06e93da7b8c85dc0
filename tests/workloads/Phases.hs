{-# LANGUAGE BangPatterns #-}
-- | One thread whose time divides in a known way, in phases so long that a late look meets the wrong one.
--
-- > phases turns ROUNDS MS     computes for MS milliseconds and then sleeps as long, ROUNDS times
-- > phases collects ROUNDS MS  the same, with a major collection of a large heap in place of computing
--
-- Another thread waits on an MVar throughout. It prints @threads MAIN WAITER@ first, and then the truth.
module Main (main) where

import Control.Concurrent
import Control.Monad
import qualified Data.Map.Strict as M
import Foreign.StablePtr
import GHC.Clock
import System.CPUTime
import System.Environment
import System.IO
import System.Mem
import Text.Printf

-- | Allocates nothing, so the thread's counter does not show that it ran.
compute :: Int -> Double -> IO ()
compute 0 !end = getMonotonicTime >>= \now -> when (now < end) (compute 100000 end)
compute n !end = compute (n - 1) end
{-# NOINLINE compute #-}

timed :: IO () -> IO Double
timed action = do
  start <- getMonotonicTime
  action
  subtract start <$> getMonotonicTime

main :: IO ()
main = do
  [scenario, rounds, milliseconds] <- getArgs
  never <- newEmptyMVar
  _ <- newStablePtr never
  waiter <- forkIO (takeMVar never)
  _ <- newStablePtr waiter
  self <- myThreadId
  when (scenario == "collects") $
    void (newStablePtr $! M.fromDistinctAscList [(i, i) | i <- [1 .. 200000 :: Int]])
  putStrLn (unwords ("threads" : map (last . words . show) [self, waiter])) >> hFlush stdout
  let busy | scenario == "collects" = performMajorGC
           | otherwise = getMonotonicTime >>= compute 0 . (+ read milliseconds / 1000)
  before <- getCPUTime
  times <- replicateM (read rounds) ((,) <$> timed busy <*> timed (threadDelay (read milliseconds * 1000)))
  after <- getCPUTime
  printf "cpu %.4f\n" (fromIntegral (after - before) / 1e12 :: Double)
  let (worked, slept) = (sum (map fst times), sum (map snd times))
  printf "seconds %.4f\n" (worked + slept)
  printf "truth busy %.4f\ntruth sleep %.4f\n" (worked / (worked + slept)) (slept / (worked + slept))
