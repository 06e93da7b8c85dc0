{-# LANGUAGE CPP #-}

-- | A streaming library. The culprit is dropRepeats, which keeps what it has seen in a list.
module Stages (Event (..), events, dropRepeats, enrich, totals) where

import Conduit
import qualified Data.Map.Strict as Map
#ifdef FIXED
import qualified Data.Set as Set
#endif

data Event = Event { key :: !Int, kind :: String, size :: !Int }

events :: Monad m => Int -> ConduitT () Event m ()
events count = yieldMany [1 .. count] .| mapC (\n -> Event (n * 7919 `mod` 3001) ("kind" ++ show (n `mod` 7)) n)

dropRepeats :: Monad m => ConduitT Event Event m ()
#ifdef FIXED
dropRepeats = go Set.empty
  where
    go seen = await >>= maybe (pure ()) (\event -> if key event `Set.member` seen then go seen else yield event >> go (Set.insert (key event) seen))
#else
dropRepeats = go []
  where
    go seen = await >>= maybe (pure ()) (\event -> if key event `elem` seen then go seen else yield event >> go (key event : seen))
#endif

enrich :: Monad m => ConduitT Event Event m ()
enrich = mapC (\event -> event { size = size event + length (kind event) })

totals :: Monad m => ConduitT Event o m (Map.Map String Int)
totals = foldlC (\sums event -> Map.insertWith (+) (kind event) (size event) sums) Map.empty
