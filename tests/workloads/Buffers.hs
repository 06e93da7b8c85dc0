{-# LANGUAGE BangPatterns #-}
-- | Large objects, too many to trap each. It prints each function's true share of the bytes.
--
-- > buffers mixed ROUNDS    two sizes and small objects, finely interleaved
-- > buffers phases ROUNDS   a quick function and a slow one take turns of milliseconds
-- > buffers huge ROUNDS     a 32 MB object after every 8,000 of 4 kB
-- > buffers storm ROUNDS    objects so large that each brings a collection
-- > buffers calming ROUNDS  many at first, and then only a few
module Main (main) where

import Control.Monad
import Data.Bits
import Data.IORef
import Foreign.ForeignPtr
import GHC.Conc (getAllocationCounter)
import GHC.ForeignPtr (mallocPlainForeignPtrBytes)
import System.Environment
import Text.Printf

data Pair = Pair !Int !Int !Int

buffer :: Int -> IO ()
buffer size = (mallocPlainForeignPtrBytes size :: IO (ForeignPtr ())) >>= touchForeignPtr
{-# INLINE buffer #-}

spin :: IORef Pair -> Int -> Int -> IO ()
spin sink 0 !s = when (s == 0) (writeIORef sink (Pair 0 0 0))
spin sink n !s = spin sink (n - 1) ((s `xor` unsafeShiftR s 29) * 77 + 1)
{-# NOINLINE spin #-}

quick, wide, slow, huge, small :: IORef Pair -> Int -> IO ()
quick !_ n = replicateM_ n (buffer 4096)
wide !_ n = replicateM_ n (buffer 20000)
slow !_ 0 = pure ()
slow sink n = buffer 4104 >> spin sink 1000 n >> slow sink (n - 1)
huge !_ n = replicateM_ n (buffer 32000000)
small !_ 0 = pure ()
small sink n = (writeIORef sink $! Pair n n 1) >> small sink (n - 1)
{-# NOINLINE quick #-}
{-# NOINLINE wide #-}
{-# NOINLINE slow #-}
{-# NOINLINE huge #-}
{-# NOINLINE small #-}

main :: IO ()
main = do
  [scenario, text] <- getArgs
  sink <- newIORef (Pair 0 0 0)
  let rounds = read text
      turns = case scenario of
        "mixed" -> [("quick", quick sink 10), ("wide", wide sink 1), ("small", small sink 600)]
        "phases" -> [("quick", quick sink 6000), ("slow", slow sink 4000)]
        "huge" -> [("quick", quick sink 8000), ("huge", huge sink 1)]
        "storm" -> [("huge", huge sink 1)]
        _ -> [("quick", quick sink 1000000), ("huge", replicateM_ rounds (spin sink 2000000 1 >> huge sink 1))]
  bytes <- forM turns $ \(_, turn) -> do
    before <- getAllocationCounter
    turn
    fromIntegral . (before -) <$> getAllocationCounter
  unless (scenario == "calming") $ replicateM_ (rounds - 1) (mapM_ snd turns)
  forM_ (zip turns bytes) $ \((name, _), each) -> printf "truth %s %.4f\n" name (each / sum bytes :: Double)
