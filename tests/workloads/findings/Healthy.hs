{-# LANGUAGE BangPatterns, ExistentialQuantification, LambdaCase #-}
-- | Programs with nothing to mend, each of which resembles one that has a fault.
module Main (main) where

import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception
import Control.Monad
import qualified Data.IntMap.Strict as IntMap
import Data.List (foldl')
import GHC.Clock
import System.Environment
import Text.Parsec

work :: Int -> Int
work n = foldl' (\hash i -> (hash * 31 + i) `mod` 1000003) n [1 .. 50000]

together :: [IO ()] -> IO ()
together actions = do
  done <- newEmptyMVar
  forM_ actions $ \action -> forkIO (action `finally` putMVar done ())
  replicateM_ (length actions) (takeMVar done)

-- | Calls unknown functions all the time, and has no class to specialise.
closures :: IO ()
closures = print (foldl' (\total x -> total + formula x (x + 1)) 0 [1 .. 1000000])
  where
    formula = foldr combine const (take 40 (cycle [(+), (-), max, min :: Int -> Int -> Int]))
    combine operator rest x y = operator y (rest y x)

-- | A library that passes continuations, and the dictionaries of its own stream and monad.
parser :: IO ()
parser = forM_ [1 .. 400 :: Int] $ \n -> either (fail . show) evaluate (parse sums "" (input n))
  where
    input n = concat (replicate 1000 ("(" ++ show n ++ "+12)*3+")) ++ "1"
    sums = chainl1 (chainl1 atom ((*) <$ char '*')) ((+) <$ char '+')
    atom = length <$> many1 digit <|> between (char '(') (char ')') sums

-- | Most workers wait for the lock inside a Chan, as there is little to do.
pool :: IO ()
pool = do
  jobs <- newChan
  let worker = readChan jobs >>= maybe (pure ()) (\n -> evaluate (work n) >> worker)
      producer = forM_ [1 .. 400] (\n -> threadDelay 3000 >> writeChan jobs (Just n))
  together ((producer >> replicateM_ 8 (writeChan jobs Nothing)) : replicate 8 worker)

-- | Short transactions between long pieces of work.
queue :: IO ()
queue = do
  jobs <- newTVarIO [1 .. 10000]
  total <- newTVarIO 0
  let worker = atomically (stateTVar jobs (splitAt 1)) >>= \case
        [n] -> evaluate (work n) >>= atomically . modifyTVar' total . (+) >> worker
        _ -> pure ()
  together (replicate 4 worker)

-- | Long transactions that share only a variable that none of them writes.
accounts :: IO ()
accounts = do
  rate <- newTVarIO 3
  together $ replicate 2 $ do
    balance <- newTVarIO 0
    replicateM_ 5000 $ atomically $ readTVar rate >>= \r -> modifyTVar' balance (work . (+ r))

-- | A lock that is held only for a moment.
tally :: IO ()
tally = do
  total <- newMVar 0
  together [forM_ [first, first + 2 .. 1000] (evaluate . batch >=> \n -> modifyMVar_ total (evaluate . (+ n))) | first <- [1, 2]]
  where
    batch n = sum (map work [n .. n + 9])

-- | A service with few requests.
quiet :: IO ()
quiet = together (replicate 4 (forM_ [1 .. 150] (\n -> threadDelay 10000 >> evaluate (work n))))

-- | The heap grows while the table is loaded, and then stays.
table :: IO ()
table = do
  end <- (+ 6) <$> getMonotonicTime
  let !squares = IntMap.fromDistinctAscList [(n, n * n) | n <- [0 .. 1500000]]
      answer !n = do
        _ <- evaluate (length (show [squares IntMap.! (i * 7919 `mod` 1500000) | i <- [n .. n + 5000]]))
        threadDelay 2000
        now <- getMonotonicTime
        when (now < end) (answer (n + 5000))
  answer 0

class Shape a where
  area :: a -> Double
  scale :: Double -> a -> a

newtype Circle = Circle Double
data Box = Box !Double !Double
data AnyShape = forall a. Shape a => AnyShape a

instance Shape Circle where
  area (Circle r) = pi * r * r
  scale k (Circle r) = Circle (k * r)

instance Shape Box where
  area (Box w h) = w * h
  scale k (Box w h) = Box (k * w) (k * h)

-- | Dictionaries that are chosen as it runs, so that no compiler could remove them.
shapes :: IO ()
shapes = print (sum [area (scale (fromIntegral k) shape) | k <- [1 .. 60000 :: Int], AnyShape shape <- scene])
  where
    scene = concat [[AnyShape (Circle r), AnyShape (Box r 2)] | r <- map fromIntegral [1 .. 500 :: Int]]

main :: IO ()
main = getArgs >>= \case
  ["closures"] -> closures
  ["parser"] -> parser
  ["pool"] -> pool
  ["queue"] -> queue
  ["accounts"] -> accounts
  ["tally"] -> tally
  ["quiet"] -> quiet
  ["table"] -> table
  ["shapes"] -> shapes
  _ -> fail "usage: healthy closures|parser|pool|queue|accounts|tally|quiet|table|shapes"
