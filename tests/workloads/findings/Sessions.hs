-- | A service that keeps every session, for as many seconds as it is told. With @fixed@ it forgets the oldest.
module Main (main) where

import Control.Concurrent
import qualified Data.ByteString.Char8 as Bytes
import qualified Data.IntMap.Strict as IntMap
import Data.List (foldl')
import GHC.Clock
import System.Environment

login :: Bool -> IntMap.IntMap Bytes.ByteString -> Int -> IntMap.IntMap Bytes.ByteString
login expire sessions user = IntMap.insert user (Bytes.replicate 500 (toEnum (user `mod` 128))) kept
  where
    kept = if expire then IntMap.delete (user - 20000) sessions else sessions

main :: IO ()
main = do
  seconds : rest <- getArgs
  end <- (+ read seconds) <$> getMonotonicTime
  let serve user sessions = do
        threadDelay 10000
        now <- getMonotonicTime
        if now < end
          then serve (user + 500) $! foldl' (login (rest == ["fixed"])) sessions [user .. user + 499]
          else print (IntMap.size sessions)
  serve 0 IntMap.empty
