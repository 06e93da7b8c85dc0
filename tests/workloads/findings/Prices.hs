-- | Eight clients share a cache, and keep it locked while they ask a slow server. With @fixed@ they ask first.
module Main (main) where

import Control.Concurrent
import Control.Monad
import qualified Data.Map.Strict as Map
import System.Environment

type Cache = MVar (Map.Map Int Int)

askServer :: Int -> IO Int
askServer item = threadDelay 5000 >> (pure $! item * 3)

priceOf, priceOfUnlocked :: Cache -> Int -> IO Int
priceOf cache item = modifyMVar cache $ \known -> case Map.lookup item known of
  Just price -> pure (known, price)
  Nothing -> (\price -> (Map.insert item price known, price)) <$> askServer item
priceOfUnlocked cache item = readMVar cache >>= maybe fetch pure . Map.lookup item
  where
    fetch = askServer item >>= \price -> price <$ modifyMVar_ cache (pure . Map.insert item price)

main :: IO ()
main = do
  fixed <- (== ["fixed"]) <$> getArgs
  cache <- newMVar Map.empty
  results <- forM [0 .. 7] $ \client -> do
    result <- newEmptyMVar
    let items = [client, client + 8 .. 399]
    result <$ forkFinally (sum <$> mapM ((if fixed then priceOfUnlocked else priceOf) cache) items) (putMVar result)
  mapM takeMVar results >>= print
