-- | A batch job that rightly keeps every result until it ends, after as many seconds as it is told.
module Main (main) where

import qualified Data.ByteString.Char8 as Bytes
import Data.List (foldl')
import GHC.Clock
import System.Environment

measure :: Int -> Bytes.ByteString
measure n = Bytes.replicate 8000 (toEnum (foldl' (\hash i -> (hash * 31 + i) `mod` 127) n [1 .. 50000]))

main :: IO ()
main = do
  [seconds] <- getArgs
  end <- (+ read seconds) <$> getMonotonicTime
  let collect n results = do
        now <- getMonotonicTime
        if now < end then (collect (n + 1) . (: results)) $! measure n else pure results
  results <- collect 0 []
  print (maximum (map Bytes.head results))
