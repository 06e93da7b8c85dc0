{-# LANGUAGE OverloadedStrings #-}
-- | Ordinary work in many installed libraries, for judging what is said of a stripped program.
module Main (main) where

import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception
import Control.Monad
import qualified Data.Aeson as Aeson
import qualified Data.Attoparsec.Text as Atto
import qualified Data.ByteString.Builder as Builder
import qualified Data.ByteString.Lazy as Lazy
import Data.IORef
import qualified Data.IntMap as IntMap
import Data.List (nub, sort)
import qualified Data.Map as Map
import qualified Data.Sequence as Seq
import qualified Data.Text as Text
import System.Environment (getArgs)
import qualified Text.Parsec as Parsec
import qualified Text.PrettyPrint as Pretty
import Text.Printf (printf)

json, parsec, attoparsec, containers, pretty, text :: Int -> Int
json n = maybe 0 length (Aeson.decode (Aeson.encode rows) :: Maybe [Map.Map String [Double]])
  where rows = [Map.fromList [(show k, [fromIntegral (i * k) / 8 :: Double]) | k <- [1 .. 8]] | i <- [n .. n + 60]]
parsec n = either (const 0) length (Parsec.parse (Parsec.sepBy word Parsec.spaces) "" (unwords (map show [n .. n + 3000])))
  where word = Parsec.try (Parsec.string "none") Parsec.<|> Parsec.many1 Parsec.digit
attoparsec n = either (const 0) length (Atto.parseOnly (Atto.sepBy Atto.double Atto.skipSpace) input)
  where input = Text.unwords (map (Text.pack . show) [n .. n + 3000])
containers n = Map.size table + length (Seq.sort (Seq.fromList keys)) + length (nub (take 300 keys))
    + sum (IntMap.fromListWith (+) (zip keys (sort keys)))
  where keys = [i * 7919 `mod` 10007 | i <- [n .. n + 1500]]
        table = Map.fromListWith (++) [(show k, [k]) | k <- keys]
pretty n = length (Pretty.render (Pretty.fsep [Pretty.parens (Pretty.int (read (show i))) | i <- [n .. n + 700]]))
text n = Text.length (Text.toUpper (Text.pack (concat [printf "%5d %s" i (show (2 ^ (i `mod` 200) :: Integer)) | i <- [n .. n + 600]])))
    + fromIntegral (Lazy.length (Builder.toLazyByteString (foldMap Builder.intDec [n .. n + 9000])))

threads :: Int -> IO Int
threads n = do
    (box, total, count) <- (,,) <$> newEmptyMVar <*> newTVarIO 0 <*> newIORef (0 :: Int)
    _ <- forkIO (mapM_ (putMVar box) [1 .. 3000])
    replicateM_ 3000 . handle (\Overflow -> pure ()) . bracket (takeMVar box) (const (atomicModifyIORef' count (\c -> (c + 1, ())))) $
        \i -> atomically (modifyTVar' total (+ i)) >> when (i `mod` 7 == n `mod` 7) (throwIO Overflow)
    readTVarIO total

main :: IO ()
main = do
    [rounds] <- map read <$> getArgs
    results <- forM [1 .. rounds] $ \n -> do
        done <- newEmptyMVar
        _ <- forkIO (threads n >>= putMVar done)
        (+) <$> takeMVar done <*> evaluate (sum (map ($ n) [json, parsec, attoparsec, containers, pretty, text]))
    print (sum results)
