-- | Sorts lists that outlive the nursery.
module Main (main) where

import Data.List (sort)

median :: Int -> Int
median seed = sort (take 60000 (iterate (\x -> (x * 48271 + 11) `mod` 2147483647) seed)) !! 30000

main :: IO ()
main = print (sum (map median [1 .. 30]))
