-- | Fills and empties several of Edison's data structures: structures ROUNDS
module Main (main) where

import Control.Monad
import qualified Data.Edison.Assoc.PatriciaLoMap as Patricia
import qualified Data.Edison.Assoc.TernaryTrie as Trie
import qualified Data.Edison.Coll.LazyPairingHeap as Pairing
import qualified Data.Edison.Coll.LeftistHeap as Leftist
import qualified Data.Edison.Coll.SplayHeap as Splay
import qualified Data.Edison.Coll.UnbalancedSet as Unbalanced
import qualified Data.Edison.Seq.BinaryRandList as Random
import qualified Data.Edison.Seq.BraunSeq as Braun
import qualified Data.Edison.Seq.FingerSeq as Finger
import System.Environment

main :: IO ()
main = do
  [rounds] <- getArgs
  forM_ [1 .. read rounds] $ \n -> do
    let numbers = take 2000 (iterate (\i -> (i * 7919 + 13) `rem` 100003) n) :: [Int]
        places = [0, 3 .. 1999]
    print $ map sum
      [ Splay.toOrdSeq (Splay.fromSeq numbers), Pairing.toOrdSeq (Pairing.fromSeq numbers)
      , Leftist.toOrdSeq (Leftist.fromSeq numbers), Unbalanced.toOrdSeq (Unbalanced.fromSeq numbers)
      , Patricia.elements (Patricia.deleteSeq places (Patricia.fromSeq (zip numbers numbers)))
      , Trie.elements (Trie.fromSeq (zip (map show numbers) numbers))
      , Braun.toList (foldr (Braun.adjust succ) (foldr Braun.lcons Braun.empty numbers) places)
      , Random.toList (foldr (Random.adjust succ) (Random.fromList numbers) places)
      , map (`Finger.lookup` Finger.reverse (Finger.fromList numbers)) places ]
