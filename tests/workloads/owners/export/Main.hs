module Main (main) where

import Csv
import Data.ByteString.Builder (toLazyByteString)
import qualified Data.ByteString.Lazy as BL

sales :: Int -> [Sale]
sales count = [Sale n ("Customer \"" ++ show (n `mod` 997) ++ "\" Ltd") (n * 37 `mod` 100000) | n <- [1 .. count]]

main :: IO ()
main = print (BL.length (toLazyByteString (table (sales 400000))))
