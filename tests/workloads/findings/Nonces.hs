{-# LANGUAGE BangPatterns #-}
-- | One thread searches in a loop that does not allocate, while another prints reports.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Data.Bits

search :: Int -> Int
search = go (8000000 :: Int)
  where
    go 0 !hash = hash
    go n !hash = go (n - 1) ((hash `xor` (hash `shiftR` 29)) * 77 + n)

miner :: Int -> IO ()
miner seed = evaluate (search seed) >>= \next -> yield >> miner next

report :: Int -> Int
report n = length (concatMap show [n .. n + 100000])

main :: IO ()
main = do
  done <- newEmptyMVar
  _ <- forkOn 1 (miner 1)
  _ <- forkOn 0 (mapM (evaluate . report) [1 .. 40] >>= putMVar done . sum)
  takeMVar done >>= print
