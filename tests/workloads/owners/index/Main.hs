{-# LANGUAGE CPP #-}

-- | A lazy map: an inverted index. The culprit is buildIndex, which appends to the end of each list.
module Main (main) where

import Data.Char (toLower)
import Data.List (foldl')
import Data.Map (Map)
import qualified Data.Map as Map

documents :: [(Int, String)]
documents = [(number, unwords ["Word" ++ show (number * k `mod` 29) | k <- [1 .. 8]]) | number <- [1 .. 9000]]

terms :: String -> [String]
terms = words . map toLower

buildIndex :: [(Int, String)] -> Map String [Int]
#ifdef FIXED
buildIndex texts = Map.map reverse (Map.fromListWith (++) [(term, [number]) | (number, text) <- texts, term <- terms text])
#else
buildIndex texts = Map.fromListWith (flip (++)) [(term, [number]) | (number, text) <- texts, term <- terms text]
#endif

checksum :: Map String [Int] -> Int
checksum = foldl' (foldl' (\total number -> (total * 31 + number) `mod` 1000003)) 0

main :: IO ()
main = print (checksum (buildIndex documents))
