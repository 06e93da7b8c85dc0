-- | Makes a new table of balances for each day, and every table outlives the nursery.
module Main (main) where

import Data.List (foldl')
import qualified Data.Map.Strict as Map

main :: IO ()
main = print (sum (foldl' addInterest opening [1 .. 250]))
  where
    opening = Map.fromDistinctAscList [(account, 100 :: Double) | account <- [1 .. 100000 :: Int]]
    addInterest balances day = Map.map (* (1 + 0.001 / day)) balances
