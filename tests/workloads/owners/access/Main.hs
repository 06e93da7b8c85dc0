module Main (main) where

import AccessLog
import Data.Attoparsec.ByteString.Char8 (parseOnly)
import qualified Data.ByteString.Char8 as B
import Data.Either (rights)

logLine :: Int -> B.ByteString
logLine n = B.pack ("10.0." ++ show (n `mod` 256) ++ ".7 GET /item/" ++ show n ++ " 0." ++ show (n * 7 `mod` 9973))

main :: IO ()
main = print (slowest (rights (map (parseOnly entry . logLine) [1 .. 400000])))
