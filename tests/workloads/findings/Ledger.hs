-- | Tellers write a receipt, which allocates, inside the transaction that books it. With @fixed@ they write it first.
module Main (main) where

import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception
import Control.Monad
import System.Environment

receipt :: Int -> Int -> Int
receipt size n = length (concatMap show [n .. n + size])

book, bookWritten :: Int -> TVar Int -> Int -> IO ()
book size ledger n = atomically $ do
  balance <- readTVar ledger
  writeTVar ledger $! balance + receipt size (n + balance `mod` 2)
bookWritten size ledger n = evaluate (receipt size n) >>= atomically . modifyTVar' ledger . (+)

main :: IO ()
main = do
  size : rest <- getArgs
  ledger <- newTVarIO 0
  tellers <- forM [0, 1] $ \teller -> do
    done <- newEmptyMVar
    let bookAll = mapM_ ((if null rest then book else bookWritten) (read size) ledger) [1 .. 12000000 `div` read size]
    done <$ forkOn teller (bookAll `finally` putMVar done ())
  mapM_ takeMVar tellers
  readTVarIO ledger >>= print
