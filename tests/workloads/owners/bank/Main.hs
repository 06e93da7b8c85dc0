{-# LANGUAGE CPP #-}
{-# LANGUAGE FlexibleContexts #-}

-- | mtl: a ledger of transfers. The culprit is isSuspicious, which sorts the history for each transfer.
module Main (main) where

import Control.Monad
import Control.Monad.Reader
import Control.Monad.State.Strict
import qualified Data.IntMap.Strict as IntMap
import Data.List (sort)

data Bank = Bank { balances :: !(IntMap.IntMap Int), history :: [Int], alerts :: !Int }

isSuspicious :: (MonadState Bank m, MonadReader Int m) => Int -> m Bool
isSuspicious amount = do
  recent <- gets history
  factor <- ask
#ifdef FIXED
  let usual = sum (take 1 recent)
#else
  let usual = sum (take 1 (drop (length recent `div` 2) (sort recent)))
#endif
  pure (amount > factor * usual)

credit :: MonadState Bank m => Int -> Int -> m ()
credit account amount = modify' (\bank -> bank { balances = IntMap.insertWith (+) account amount (balances bank) })

remember :: MonadState Bank m => Int -> m ()
remember amount = modify' (\bank -> let recent = take 120 (amount : history bank) in length recent `seq` bank { history = recent })

transfer :: (MonadState Bank m, MonadReader Int m) => Int -> m ()
transfer number = do
  let amount = number * 7919 `mod` 1009
  flagged <- isSuspicious amount
  when flagged (modify' (\bank -> bank { alerts = alerts bank + 1 }))
  credit (number `mod` 100) (negate amount)
  credit (number * 3 `mod` 100) amount
  remember amount

main :: IO ()
main = do
  bank <- execStateT (runReaderT (mapM_ transfer [1 .. 100000]) 2) (Bank mempty [] 0)
  print (alerts bank, sum (balances bank))
