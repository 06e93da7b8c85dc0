-- | Healthy when it is compiled.
module Main (main) where

import System.Environment

divisorSum :: Int -> Int
divisorSum n = go 1 0
  where
    go d total
      | 2 * d > n = total
      | n `rem` d == 0 = go (d + 1) $! total + d
      | otherwise = go (d + 1) total

main :: IO ()
main = getArgs >>= mapM_ (\limit -> print [n | n <- [2 .. read limit], divisorSum (divisorSum n) == n])
