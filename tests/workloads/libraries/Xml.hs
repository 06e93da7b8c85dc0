-- | Parses, validates, filters and prints a document with HaXml: xml ROUNDS
module Main (main) where

import Control.Monad
import qualified Data.Map.Strict as M
import System.Environment
import Text.PrettyPrint (render)
import Text.XML.HaXml hiding (render, when, x)
import Text.XML.HaXml.Escape
import Text.XML.HaXml.Namespaces
import Text.XML.HaXml.Posn
import qualified Text.XML.HaXml.Pretty as Pretty

source :: Int -> String
source n =
  "<?xml version='1.0'?><!DOCTYPE shop [<!ELEMENT shop (item*)><!ELEMENT item (name,note?)><!ELEMENT name (#PCDATA)>"
    ++ "<!ELEMENT note (#PCDATA)><!ATTLIST item id ID #REQUIRED price CDATA #IMPLIED>]><shop>"
    ++ concatMap item [n .. n + 300] ++ "</shop>"
  where item i = "<item id='i" ++ show i ++ "' price='" ++ show (i * 7) ++ "'><name>thing &amp; " ++ show i
                   ++ "</name><!-- why --><note>a b c</note></item>"

main :: IO ()
main = do
  [rounds] <- getArgs
  forM_ [1 .. read rounds] $ \n -> do
    let whole@(Document (Prolog _ _ (Just dtd) _) _ root _) = resolveAllNames qualify (xmlParse "shop" (source n))
        names = multi (tag "name" /> txt) (CElem (xmlUnEscape stdXmlEscaper root) noPos)
        counts = M.fromListWith (+) [(word, 1 :: Int) | name <- names, word <- words (verbatim name)]
        page = htmlParse "page" ("<html><body>" ++ concat (replicate 100 "<p>one <b>two</b><br></p>") ++ "</body></html>")
    print (length (validate dtd root) + length (render (Pretty.document whole)) + M.size counts
             + length (render (Pretty.document page)))
