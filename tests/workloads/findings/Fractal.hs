{-# LANGUAGE BangPatterns #-}
-- | Each worker hands back a lazy list of rows. With @fixed@ it computes them first.
module Main (main) where

import Control.Concurrent
import Control.DeepSeq
import Control.Monad
import System.Environment

escape :: Double -> Double -> Int
escape a b = go 0 0 0
  where
    go !n !x !y
      | n == 1000 || x * x + y * y > 4 = n
      | otherwise = go (n + 1) (x * x - y * y + a) (2 * x * y + b)

row :: Int -> [Int]
row y = [escape (fromIntegral x / 500 - 2) (fromIntegral y / 500 - 1) | x <- [0 .. 1499 :: Int]]

main :: IO ()
main = do
  fixed <- (== ["fixed"]) <$> getArgs
  boxes <- forM [0 .. 7] $ \first -> do
    box <- newEmptyMVar
    let rows = map (sum . row) [first, first + 8 .. 999]
    box <$ forkIO (if fixed then putMVar box $!! rows else putMVar box rows)
  mapM takeMVar boxes >>= print . sum . concat
