-- | @interrupted SECONDS IDLE-THREADS@ does lazy work under 100 frames, in steps of about a microsecond, beside so many
-- sleeping OS threads. It prints the time by which steps were held up, as interrupted.c sees it.
module Main (main) where

import Control.Monad
import Foreign.C
import System.Environment

foreign import ccall unsafe "start_idle_threads" startIdleThreads :: CInt -> IO ()
foreign import ccall unsafe "end_step" endStep :: CDouble -> CInt -> IO CInt

step :: Int -> Int
step n = sum (map length (words (concatMap (\i -> show i ++ " ") [n .. n + 5])))
{-# NOINLINE step #-}

steps :: CDouble -> Int -> IO Int
steps seconds n = do
  more <- endStep seconds (fromIntegral (step n))
  if more /= 0 then steps seconds (n `mod` 1000 + 1001) else pure n

nested :: Int -> IO Int -> IO Int
nested 0 action = action
nested depth action = (+ depth) <$!> nested (depth - 1) action
{-# NOINLINE nested #-}

main :: IO ()
main = do
  [seconds, idle] <- getArgs
  startIdleThreads (read idle)
  void (nested 100 (steps (read seconds) 1000))
