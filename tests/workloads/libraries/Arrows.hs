-- | Parses, validates, transforms and prints a document with HXT: arrows ROUNDS
module Main (main) where

import Control.Monad
import System.Environment
import Text.XML.HXT.Core hiding (when)

source :: Int -> String
source n =
  "<!DOCTYPE shop [<!ELEMENT shop (item*)><!ELEMENT item (name,note?)><!ELEMENT name (#PCDATA)>"
    ++ "<!ELEMENT note (#PCDATA)><!ATTLIST item id ID #REQUIRED price CDATA '0'>]><shop>"
    ++ concatMap item [n .. n + 200] ++ "</shop>"
  where item i = "<item id='i" ++ show i ++ "'><name>thing &amp; " ++ show i ++ "</name><note>a b c</note></item>"

main :: IO ()
main = do
  [rounds] <- getArgs
  forM_ [1 .. read rounds] $ \n -> do
    texts <- runX $
      (readString [withValidate yes, withCheckNamespaces yes] (source n)
         <+> readString [withParseHTML yes, withWarnings no] (concat (replicate 100 "<p>one<b>two<li>three")))
        >>> processTopDown (addAttr "seen" "yes" `whenNot` (isText <+> isRoot))
        >>> writeDocumentToString [withIndent yes]
    print (map length texts)
