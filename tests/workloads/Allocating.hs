{-# LANGUAGE BangPatterns #-}
-- | Allocation that misleads a profiler.
--
-- > allocating alternate ROUNDS   an allocating and a non-allocating function, about 50 us each
-- > allocating periodic ROUNDS    two functions allocate 48 KiB and 16 KiB in turn
-- > allocating closures ROUNDS    small objects only, which ticky sees whole; prints the calls of countdown
module Main (main) where

import Control.Exception
import Control.Monad
import Data.Bits
import Data.IORef
import System.Environment

data Pair = Pair !Int !Int !Int
data Tree = Leaf | Node !Tree !Int !Tree

-- | Each allocates 32 bytes a step.
maker, most, rest :: IORef Pair -> Int -> IO ()
maker !_ 0 = pure ()
maker sink n = (writeIORef sink $! Pair n n 1) >> maker sink (n - 1)
most !_ 0 = pure ()
most sink n = (writeIORef sink $! Pair n n 2) >> most sink (n - 1)
rest !_ 0 = pure ()
rest sink n = (writeIORef sink $! Pair n n 3) >> rest sink (n - 1)
{-# NOINLINE maker #-}
{-# NOINLINE most #-}
{-# NOINLINE rest #-}

idler :: IORef Pair -> Int -> Int -> IO ()
idler sink 0 !s = when (s == 0) (void (readIORef sink >>= evaluate))
idler sink n !s = idler sink (n - 1) ((s `xor` unsafeShiftR s 29) * 77 + 1)
{-# NOINLINE idler #-}

-- | Called n + 1 times for each call from outside.
countdown :: Int -> Tree -> Tree
countdown 0 !tree = tree
countdown n !tree = countdown (n - 1) (Node tree n Leaf)
{-# NOINLINE countdown #-}

suspend :: IORef Int -> Int -> Int -> IO ()
suspend !_ 0 !_ = pure ()
suspend sink n s = writeIORef sink (expensive n s) >> suspend sink (n - 1) s
{-# NOINLINE suspend #-}

expensive :: Int -> Int -> Int
expensive a b = a `quot` b
{-# NOINLINE expensive #-}

capture :: IORef (Int -> Int) -> Int -> IO ()
capture !_ 0 = pure ()
capture sink n = writeIORef sink (\x -> x * n + 1) >> capture sink (n - 1)
{-# NOINLINE capture #-}

main :: IO ()
main = do
  [scenario, text] <- getArgs
  let rounds = read text
  sink <- newIORef (Pair 0 0 0)
  case scenario of
    "alternate" -> forM_ [1 .. rounds] $ \i -> maker sink 15000 >> idler sink 30000 i
    "periodic" -> replicateM_ rounds (most sink 1536 >> rest sink 512)
    _ -> do
      numbers <- newIORef 0
      functions <- newIORef id
      forM_ [1 .. rounds] $ \i -> do
        _ <- evaluate (countdown 999 (Node Leaf i Leaf))
        suspend numbers 600 i
        capture functions 700
      putStrLn ("calls " ++ show (rounds * 1000))
