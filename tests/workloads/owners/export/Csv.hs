{-# LANGUAGE CPP #-}

-- | A ByteString builder. The culprit is money, which goes through printf.
module Csv (Sale (..), table, line, money, quoted) where

import Data.ByteString.Builder
import Data.List (intersperse)
#ifndef FIXED
import Text.Printf (printf)
#endif

data Sale = Sale { number :: Int, customer :: String, cents :: Int }

money :: Int -> Builder
#ifdef FIXED
money amount = intDec amount
#else
money amount = stringUtf8 (printf "%.2f" (fromIntegral amount / 100 :: Double))
#endif

quoted :: String -> Builder
quoted text = char7 '"' <> foldMap escape text <> char7 '"'
  where
    escape '"' = string7 "\"\""
    escape letter = charUtf8 letter

line :: Sale -> Builder
line sale = mconcat (intersperse (char7 ',') [intDec (number sale), quoted (customer sale), money (cents sale)]) <> char7 '\n'

table :: [Sale] -> Builder
table = foldMap line
