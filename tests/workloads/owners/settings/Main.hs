{-# LANGUAGE CPP #-}

-- | A parser combinator: a file of settings. The culprit is keyword, which tries each of many words in turn.
module Main (main) where

import Data.Void (Void)
import Text.Megaparsec
import Text.Megaparsec.Char
import qualified Text.Megaparsec.Char.Lexer as L

type Parser = Parsec Void String

data Value = Number Int | Quoted String | List [Value]

keywords :: [String]
keywords = ["option_" ++ show n ++ "_x" | n <- [1 .. 150 :: Int]]

lexeme :: Parser a -> Parser a
lexeme = L.lexeme space

keyword :: Parser String
#ifdef FIXED
keyword = lexeme (takeWhile1P Nothing (/= ' '))
#else
keyword = lexeme (choice (map (try . string) keywords))
#endif

value :: Parser Value
value = lexeme (Number <$> L.decimal <|> Quoted <$> quoted <|> List <$> between (char '[') (char ']') (value `sepBy` char ','))
  where
    quoted = char '"' *> manyTill anySingle (char '"')

setting :: Parser (String, Value)
setting = (,) <$> keyword <* lexeme (char '=') <*> value

size :: Value -> Int
size (Number n) = n
size (Quoted text) = length text
size (List values) = sum (map size values)

input :: Int -> String
input file = unlines [word ++ " = [" ++ show file ++ ",\"some text\",[1,2]]" | word <- keywords]

main :: IO ()
main = print (sum [either (const 0) (sum . map (size . snd)) (parse (many setting <* eof) "" (input file)) | file <- [1 .. 250]])
