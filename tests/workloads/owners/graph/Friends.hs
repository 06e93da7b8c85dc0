{-# LANGUAGE CPP #-}

-- | Lazy maps of sets. The culprit is suggestions, which unites the friends of every friend of a friend.
module Friends (Network, network, suggestions, popularity) where

import Data.Map (Map)
import qualified Data.Map as Map
import Data.Set (Set)
import qualified Data.Set as Set

type Network = Map String (Set String)

network :: Int -> Network
network size = Map.fromList [(name n, Set.fromList [name (n * k * k `mod` size) | k <- [2 .. 21]]) | n <- [0 .. size - 1]]
  where
    name n = "person" ++ show n

suggestions :: Network -> Network
#ifdef FIXED
suggestions = Map.map (Set.take 5)
#else
suggestions everyone = Map.map (\friends -> around (around friends) `Set.difference` friends) everyone
  where
    around = Set.unions . Map.elems . Map.restrictKeys everyone
#endif

popularity :: Network -> [(Int, Int)]
popularity = Map.toList . Map.fromListWith (+) . map (\people -> (Set.size people `div` 100, 1)) . Map.elems
