-- | Spins for ever under 300 pending calls, in a thread labelled "deep".
module Main (main) where

import Control.Concurrent (myThreadId)
import GHC.Conc (labelThread)

descend :: Int -> Int
descend 0 = spin 1
descend n = n * descend (n - 1) `mod` 1000003
{-# NOINLINE descend #-}

spin :: Int -> Int
spin 0 = 0
spin n = spin (n * 48271 `rem` 2147483647)
{-# NOINLINE spin #-}

main :: IO ()
main = do
  me <- myThreadId
  labelThread me "deep"
  print (descend 300)
