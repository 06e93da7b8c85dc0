{-# LANGUAGE CPP #-}
{-# LANGUAGE OverloadedStrings #-}

-- | A parser of bytes. The culprit is duration, which reads its number with `read`.
module AccessLog (Entry (..), entry, address, duration, slowest) where

import Data.Attoparsec.ByteString.Char8
import qualified Data.ByteString.Char8 as B
import Data.List (foldl')

data Entry = Entry { client :: [Int], path :: B.ByteString, seconds :: Double }

address :: Parser [Int]
address = decimal `sepBy1` char '.'

duration :: Parser Double
#ifdef FIXED
duration = fromIntegral . B.length <$> takeWhile1 (inClass "0-9.")
#else
duration = read . B.unpack <$> takeWhile1 (inClass "0-9.")
#endif

entry :: Parser Entry
entry = Entry <$> address <* " GET " <*> takeTill (== ' ') <* space <*> duration

slowest :: [Entry] -> Double
slowest = foldl' (\worst found -> max worst (seconds found)) 0
