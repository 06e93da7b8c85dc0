-- | Functions that GHC inlines into each other, and fills with loops from base and containers: inlined
module Main (main) where

import Data.List (foldl', sort)
import qualified Data.Map.Strict as Map
import System.Environment (getArgs)

data Order = Order {region :: Int, net :: Int}

instance Show Order where
  show order = show (region order, net order)
  {-# NOINLINE show #-}

-- Map.insertWith is specialised for it, and brings a loop called go.
wordFreq :: [String] -> Map.Map String Int
wordFreq = foldl' (\counts word -> Map.insertWith (+) word 1 counts) Map.empty
{-# NOINLINE wordFreq #-}

-- It is inlined into price, and brings the loop of drop.
median :: [Int] -> Int
median values = sum (take 1 (drop (length values `div` 2) (sort values)))

price :: [Int] -> Order -> Int
price rates order = net order * median (region order : rates)
{-# NOINLINE price #-}

-- A part of http1 is called http2.
http1 :: Int -> IO ()
http1 count = mapM_ (print . Order count) [1 .. count]
{-# NOINLINE http1 #-}

-- No procedure of it starts with a source note, so -g has its lines and not its name.
mean :: [Double] -> Double
mean values = sum values / fromIntegral (length values)
{-# NOINLINE mean #-}

justs :: Int -> [Maybe Int]
justs 0 = []
justs count =
  Just count : justs (count - 1)
{-# NOINLINE justs #-}

main :: IO ()
main = do
  none <- length <$> getArgs
  print (Map.size (wordFreq (map show [none .. 20000])), length (justs (none + 3000000)))
  print (sum [price [1 .. none + 300] (Order number 2) | number <- [1 .. 100000]])
  print (mean [1 .. fromIntegral none + 9], mean [2 .. fromIntegral none + 9])
  http1 none
