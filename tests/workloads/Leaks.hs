{-# LANGUAGE BangPatterns, MagicHash, UnboxedTuples #-}
{-# OPTIONS_GHC -fno-full-laziness -fno-cse #-}
-- usage: leaks KIND SIZE
-- Builds a heap, and prints the runtime's own count of its live bytes. Each line of input makes it build as much again.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import qualified Data.ByteString.Char8 as B
import Data.IORef
import qualified Data.Map.Strict as Map
import Foreign.StablePtr
import GHC.Compact
import GHC.Conc
import GHC.Exts hiding (Item)
import GHC.IO (IO (..))
import GHC.Stats
import System.Environment
import System.IO
import System.Mem
import System.Mem.Weak

data Account = Account {owner :: !Int, balance :: Int}
data Item = Item !Int !Double
data Boxes = Boxes (MutableArray# RealWorld Item) (SmallMutableArray# RealWorld Item)
newtype Store a = Store (IORef [a])

{-# NOINLINE deposit #-}
deposit :: Int -> Account -> Account
deposit n (Account o b) = Account o (b + n) -- the chain's line

{-# NOINLINE squares #-}
squares :: [Integer]
squares = map (\n -> n * n) [1 ..]

{-# NOINLINE descend #-}
descend :: IO () -> Int -> IO Int
descend bottom 0 = bottom >> pure 0
descend bottom n = descend bottom (n - 1) >>= \r -> pure $! r + n

{-# NOINLINE items #-}
items :: Int -> Int -> Map.Map Int Item
items from n = Map.fromDistinctAscList [(i, Item i (fromIntegral i)) | i <- [from + 1 .. from + n]]

{-# NOINLINE scale #-}
scale :: Item -> Int -> Double -> Item
scale (Item a b) n x = Item (a + n) (b * x)

-- A thread that holds what it is given for as long as the program runs.
holding :: MVar () -> String -> IO (IO ()) -> IO ()
holding end name build = do
  built <- newEmptyMVar
  thread <- forkIO $ build >>= \use -> putMVar built () >> readMVar end >> use
  labelThread thread name
  takeMVar built

keep :: a -> IO (IO ())
keep value = newIORef value >>= \ref -> pure (readIORef ref >>= void . evaluate)

store :: Int -> (Int -> IO a) -> IO (IO ())
store n make = do
  ref <- newIORef []
  forM_ [1 .. n] $ \i -> do
    !x <- make i
    modifyIORef' ref (x :)
  keep (Store ref)

-- One of each kind of object, many times over.
mixed :: Int -> IO (IO ())
mixed n = do
  region <- compact (items 0 n)
  boxes <- IO $ \s -> case n of
    I# size -> case newArray# size (Item 0 0) s of
      (# s1, big #) -> case newSmallArray# size (Item 0 0) s1 of (# s2, small #) -> (# s2, Boxes big small #)
  key <- newIORef ()
  table <- evaluate (items 1 n)
  _ <- IO $ \s -> case mkWeakNoFinalizer# key table s of (# s1, _ #) -> (# s1, () #)
  lost <- newIORef ()
  dead <- evaluate (items 2 n) >>= \value -> mkWeak lost value Nothing
  rest <- store (n `div` 4) $ \i -> do
    !item <- evaluate (Item i 1)
    variables <- (,,) <$> newMVar item <*> newTVarIO item <*> newIORef item
    let !partial = noinline id scale item
        pair = noinline id divMod i 7
    pure (variables, partial, fst pair, \x -> scale item x 2)
  bytes <- evaluate (B.replicate (16 * n) 'x')
  _ <- evaluate (squares !! n)
  keep (getCompact region, boxes, key, dead, rest, bytes, squares)

-- Its state is only in registers and the newest frame.
churn :: Int -> Int -> Map.Map Int Item -> Int
churn _ 0 !table = Map.foldl' (\total (Item a _) -> total + a) 0 table
churn size n !table = churn size (n - 1) (Map.adjust (\item -> scale item n 1) (n * 7919 `mod` size) table)

busy :: Int -> IO ()
busy n = do
  rounds <- newTVarIO (0 :: Int)
  let expected = n * (n + 1) `div` 2 + sum [i | i <- [1 .. 50000], i * 7919 `mod` n /= 0]
      go !table = do
        total <- evaluate (churn n 50000 table)
        atomically (readTVar rounds >>= \count -> writeTVar rounds $! count + 1)
        B.putStr (B.pack (if total == expected then "right\n" else "wrong\n")) >> hFlush stdout
        go table
  replicateM_ 2 (forkIO (go (items 0 n)))

plant :: MVar () -> String -> Int -> Int -> IO ()
plant end kind n turn = case kind of
  "thunks" -> hold $ do
    ref <- newIORef (Account 1 0)
    forM_ [1 .. n] $ \i -> modifyIORef' ref (deposit i)
    pure (readIORef ref >>= \account -> print (owner account, balance account))
  "slices" -> hold $ store (n `div` 200) $ \i -> pure (B.take 8 (B.replicate (8000 + i `mod` 2) 'x'))
  "constant" -> evaluate (length (show (sum (take (turn * n) squares)))) >> hold (keep (squares !!))
  "stack" -> do
    built <- newEmptyMVar
    _ <- forkIO (descend (putMVar built () >> readMVar end) (2 * n) >>= print)
    takeMVar built
  "threads" -> replicateM_ (n `div` 40) (forkIO (readMVar end >> putStrLn "woken")) >> threadDelay 100000
  "strings" -> hold $ store (n `div` 20) $ \i -> let s = "a customer's name, number " ++ show i in length s `seq` pure s
  "pinned" -> hold $ store (n `div` 100) $ \i -> do
    forM_ [1 .. 30] $ \j -> evaluate (B.replicate (100 + j) 'y')
    pure (B.replicate (20 + i `mod` 2) 'x')
  "stable" -> forM_ [1 .. n `div` 20] $ \i -> evaluate (items i 5) >>= newStablePtr
  "map" -> hold $ evaluate (items 0 n) >>= keep
  "mixed" -> hold (mixed n)
  "loop" -> evaluate (items 0 n) >>= \table -> putStrLn "live 0" >> print (churn n maxBound table)
  "peak" -> evaluate (items 0 n) >>= \table -> performMajorGC >> threadDelay 1500000 >> print (sum (Map.keys table))
  "drip" -> drip n
  "busy" -> busy n
  _ -> fail "no such kind"
  where
    hold = holding end kind

-- Leaks slowly, and then uses the leak up, which fills the old generation with garbage in a moment.
drip :: Int -> IO ()
drip n = do
  total <- newIORef (0 :: Int)
  forM_ [1 .. n] $ \i -> do
    modifyIORef total (+ i)
    when (i `mod` (n `div` 100) == 0) (performMinorGC >> threadDelay 20000)
  readIORef total >>= print
  performMinorGC >> threadDelay 300000

main :: IO ()
main = do
  [kind, size] <- getArgs
  hSetBuffering stdout LineBuffering
  end <- newEmptyMVar
  let go turn = do
        plant end kind (read size) turn
        replicateM_ 3 (performMajorGC >> threadDelay 10000)
        stats <- getRTSStats
        putStrLn ("live " ++ show (gcdetails_live_bytes (gc stats)))
        done <- isEOF
        unless done (getLine >> go (turn + 1))
  go 1
  void (newStablePtr end)
