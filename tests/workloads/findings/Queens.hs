-- | Healthy when it is compiled.
module Main (main) where

import System.Environment

queens :: Int -> Int
queens size = length (place size)
  where
    place 0 = [[]]
    place n = [column : others | others <- place (n - 1), column <- [1 .. size], safe column others]
    safe column others = and [column /= c && abs (column - c) /= d | (d, c) <- zip [1 ..] others]

main :: IO ()
main = getArgs >>= mapM_ (print . queens . read)
