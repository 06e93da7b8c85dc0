-- | Fills and searches the priority queue and the interval map of the fingertree package: queues ROUNDS
module Main (main) where

import Control.Monad
import Data.List (unfoldr)
import qualified Data.IntervalMap.FingerTree as Intervals
import qualified Data.PriorityQueue.FingerTree as Queue
import System.Environment

main :: IO ()
main = do
  [rounds] <- getArgs
  forM_ [1 .. read rounds :: Int] $ \n -> do
    let keys = [(i * 7919 + n) `mod` 10007 | i <- [1 .. 3000]]
        queue = Queue.fromList (zip keys keys)
        intervals = foldr (\key -> Intervals.insert (Intervals.Interval key (key + 9)) key) Intervals.empty keys
    print (sum (unfoldr Queue.minView (Queue.union queue queue)), sum intervals,
           length (concatMap (`Intervals.search` intervals) keys))
