-- | Encodes, parses and prints values with the json package: documents ROUNDS
module Main (main) where

import Control.Monad
import qualified Data.Map as M
import System.Environment
import Text.JSON
import Text.JSON.Pretty (pp_value, render)

type Stock = M.Map String [(Int, Maybe Bool, Either String Double)]

stock :: Int -> Stock
stock n = M.fromList [("item \"" ++ show i, [(i, Just True, Left "a\tfew words"), (n, Nothing, Right 2)]) | i <- [1 .. 300]]

main :: IO ()
main = do
  [rounds] <- getArgs
  forM_ [1 .. read rounds] $ \n -> do
    let parsed = decode (encode (stock n)) :: Result Stock
    print (parsed == Ok (stock n), length (render (pp_value (showJSON (stock n)))))
