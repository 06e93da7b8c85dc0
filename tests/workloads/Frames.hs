-- | @frames DEPTH@ allocates for a second or two under so many frames of three words.
module Main (main) where

import System.Environment (getArgs)

work :: Int -> Int -> Int
work 0 total = total
work n total = work (n - 1) $! total + length (show n)
{-# NOINLINE work #-}

under :: Int -> Int -> Int
under 0 seed = work 40000000 seed
under depth seed = under (depth - 1) (seed + 3) * seed + depth
{-# NOINLINE under #-}

main :: IO ()
main = do
  [depth] <- map read <$> getArgs
  print (under depth 1)
