{-# LANGUAGE CPP #-}
{-# LANGUAGE OverloadedStrings #-}

-- | Text and its builder: invoices. The culprit is escape, which makes a pass for each entity.
module Main (main) where

import Data.Text (Text)
import qualified Data.Text as T
import qualified Data.Text.Lazy as TL
import Data.Text.Lazy.Builder
import Data.Text.Lazy.Builder.Int (decimal)

data Item = Item { title :: Text, quantity :: Int, cents :: Int }

items :: Int -> [Item]
items invoice = [Item ("Nuts & bolts <size " <> T.pack (show n) <> "> by the box") n (invoice * n) | n <- [1 .. 40]]

entities :: [(Text, Text)]
entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")] ++ [(T.singleton c, T.pack ("&#" ++ show (fromEnum c) ++ ";")) | c <- ['\160' .. '\255']]

escape :: Text -> Text
#ifdef FIXED
escape text = text
#else
escape text = foldl (\done (plain, coded) -> T.replace plain coded done) text entities
#endif

row :: Item -> Builder
row item = "<tr><td>" <> fromText (escape (title item)) <> "</td><td>" <> decimal (quantity item * cents item) <> "</td></tr>"

page :: Int -> TL.Text
page invoice = toLazyText ("<table>" <> foldMap row (items invoice) <> "</table>")

main :: IO ()
main = print (sum (map (TL.length . page) [1 .. 4000]))
