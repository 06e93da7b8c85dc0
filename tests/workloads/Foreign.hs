{-# LANGUAGE BangPatterns, InterruptibleFFI #-}
-- | Workloads that leave Haskell code, with self-measured ground truth.
--
-- > foreign SCENARIO ROUNDS
--
-- GHC 9.0's DWARF has no name for the two functions that are exported here.
module Main (main, multiplier, divider) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Bits
import Data.IORef
import Data.List (foldl')
import qualified Data.Map.Strict as M
import Foreign.Ptr
import GHC.Conc (labelThread)
import System.CPUTime
import System.Environment
import System.Exit
import System.IO
import System.Mem
import Text.Printf

foreign import ccall safe "f_burn_entry" burnSafe :: Int -> IO Int
foreign import ccall interruptible "f_burn_entry" burnInterruptible :: Int -> IO Int
foreign import ccall safe "f_call_back" callBack :: FunPtr (Int -> IO Int) -> Int -> IO Int
foreign import ccall "wrapper" wrap :: (Int -> IO Int) -> IO (FunPtr (Int -> IO Int))
foreign import ccall safe "f_read_zeros" readZerosSafe :: Int -> IO Int
foreign import ccall unsafe "f_read_zeros" readZerosUnsafe :: Int -> IO Int
foreign import ccall unsafe "f_big_frame" bigFrame :: Int -> IO Int
foreign import ccall unsafe "f_clock" clockCalls :: Int -> IO Int
foreign import ccall safe "f_in_signal_handler" inSignalHandler :: Int -> IO Int
foreign import ccall safe "f_left" burnLeft :: Int -> IO Int
foreign import ccall safe "f_right" burnRight :: Int -> IO Int

spin :: Int -> Int -> Int
spin 0 !s = s
spin n !s = spin (n - 1) ((s `xor` (s `unsafeShiftR` 29)) * 6364136223846793005 + 1)
{-# NOINLINE spin #-}

-- * callback: Haskell, C, Haskell, and once more around. The work dwarfs the cost of making a wrapper.

inner, middle :: Int -> IO Int
inner n = pure $! spin n 1 + 1
middle n = bracket (wrap inner) freeHaskellFunPtr $ \f -> (+ 2) <$!> callBack f n
{-# NOINLINE inner #-}
{-# NOINLINE middle #-}

viaCallback, viaNested, viaInterruptible :: IO Int
viaCallback = bracket (wrap inner) freeHaskellFunPtr $ \f -> (+ 3) <$!> callBack f 10000000
viaNested = bracket (wrap middle) freeHaskellFunPtr $ \f -> (+ 4) <$!> callBack f 6000000
viaInterruptible = (+ 5) <$!> burnInterruptible 4000000
{-# NOINLINE viaCallback #-}
{-# NOINLINE viaNested #-}
{-# NOINLINE viaInterruptible #-}

-- * gmp

multiplier, divider, plain :: Integer -> IO Int
multiplier x = go 1 (40 :: Integer) where
  go !a 0 = pure a
  go !a i = go (a + fromInteger ((x + i) * x)) (i - 1)
divider x = pure $! 5 * foldl' (\a i -> a + fromInteger ((x + i) `quot` (x `shiftR` 30000))) 2 [1 .. 60]
plain x = pure $! spin 1000000 (fromInteger x) + 3
{-# NOINLINE multiplier #-}
{-# NOINLINE divider #-}
{-# NOINLINE plain #-}

-- * system: the kernel, the vDSO, a signal handler and a large C frame

safeReader, unsafeReader, clockReader, signalled, largeFrame :: IO Int
safeReader = (+ 1) <$!> readZerosSafe 600
unsafeReader = (+ 2) <$!> readZerosUnsafe 300
clockReader = (+ 3) <$!> clockCalls 30000
signalled = (+ 4) <$!> inSignalHandler 600000
largeFrame = (+ 5) <$!> bigFrame 600000
{-# NOINLINE safeReader #-}
{-# NOINLINE unsafeReader #-}
{-# NOINLINE clockReader #-}
{-# NOINLINE signalled #-}
{-# NOINLINE largeFrame #-}

-- * stuck, crowd: long safe calls, alone and while other threads run and collect

stuckCaller, leftCaller, rightCaller :: Int -> IO Int
stuckCaller n = (+ 1) <$!> burnSafe n
leftCaller n = (+ 2) <$!> burnLeft n
rightCaller n = (+ 3) <$!> burnRight n
{-# NOINLINE stuckCaller #-}
{-# NOINLINE leftCaller #-}
{-# NOINLINE rightCaller #-}

churner :: Int -> Int
churner n = M.size (foldl' (\m i -> M.insert (i * 7919 `mod` 20011) i m) M.empty [1 .. n]) + 1
{-# NOINLINE churner #-}

crowd :: Int -> IO ()
crowd rounds = do
  waits <- forM [("left", leftCaller 3000000), ("right", rightCaller 3000000)] $ \(name, call) -> do
    done <- newEmptyMVar
    _ <- forkIO $ myThreadId >>= (`labelThread` name) >> replicateM_ rounds call >> putMVar done ()
    pure (takeMVar done)
  forM_ [1 .. rounds] $ \i -> evaluate (churner (20000 + i))
  sequence_ waits

-- * requests: a new thread with a new label for each

requests :: Int -> IO ()
requests rounds = forM_ [1 .. rounds] $ \i -> do
  done <- newEmptyMVar
  _ <- forkIO $ myThreadId >>= (`labelThread` ("request;\n<" ++ show i ++ ">")) >> (putMVar done $! spin 500000 i)
  takeMVar done

-- * collect: collections that the program asks for

collector :: IO ()
collector = performMajorGC >> hFlush stdout
{-# NOINLINE collector #-}

-- * nested: work under a known number of frames

nested :: Int -> Int
nested 0 = spin 200000000 1
nested n = nested (n - 1) * 3 + 1
{-# NOINLINE nested #-}

-- * roots: short-lived threads with very deep stacks, which take over each other's chunks

tower :: Int -> (Int -> Int) -> Int
tower 0 leaf = leaf 1
tower n leaf = tower (n - 1) leaf * 3 + 1
{-# NOINLINE tower #-}

leftLeaf, rightLeaf, leftRoot, rightRoot :: Int -> Int
leftLeaf s = spin 700000 s + 1
rightLeaf s = spin 700000 s + 2
leftRoot n = tower n leftLeaf + 3
rightRoot n = tower n rightLeaf + 4
{-# NOINLINE leftLeaf #-}
{-# NOINLINE rightLeaf #-}
{-# NOINLINE leftRoot #-}
{-# NOINLINE rightRoot #-}

roots :: Int -> IO ()
roots rounds = forM_ [1 .. rounds] $ \i -> do
  waits <- forM [[leftRoot, rightRoot], [rightRoot], [leftRoot]] $ \calls -> do
    done <- newEmptyMVar
    _ <- forkIO $ mapM_ (evaluate . ($ 30000 + i)) calls >> putMVar done ()
    pure (takeMVar done)
  sequence_ waits

-- * everywhere: every capability spins, after a pause in which a profiler can attach

everywhere :: Int -> IO ()
everywhere rounds = do
  threadDelay 3000000
  before <- getCPUTime
  count <- getNumCapabilities
  waits <- forM [1 .. count] $ \capability -> do
    done <- newEmptyMVar
    _ <- forkOn capability (putMVar done $! spin (rounds * 500000) capability)
    pure (takeMVar done)
  sequence_ waits
  after <- getCPUTime
  printf "cpu_seconds %.4f\n" (fromIntegral (after - before) / 1e12 :: Double)

-- | Charges each part the CPU time that passes while it runs. Uneven repeats keep a sampler from locking on.
measure :: Int -> [(String, IO Int)] -> IO ()
measure rounds parts = do
  totals <- forM parts (const (newIORef 0))
  forM_ [1 .. rounds] $ \i -> forM_ (zip3 [1 ..] parts totals) $ \(k, (_, run), total) ->
    when (spin k i .&. 48 /= 0) $ do
      before <- getCPUTime
      !_ <- run
      after <- getCPUTime
      modifyIORef' total (+ (after - before))
  spent <- mapM readIORef totals
  forM_ (zip parts spent) $ \((name, _), x) ->
    printf "truth %s %.4f\n" name (fromIntegral x / fromIntegral (sum spent) :: Double)

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  args <- getArgs
  case map read (drop 1 args) of
    [n] -> case concat (take 1 args) of
      "callback" -> measure n [("viaCallback", viaCallback), ("viaNested", viaNested),
                               ("viaInterruptible", viaInterruptible)]
      "gmp" -> do
        big <- newIORef (3 ^ (40000 :: Int))
        measure n [(name, readIORef big >>= f) | (name, f) <- [("multiplier", multiplier), ("divider", divider),
                                                                ("plain", plain)]]
      "system" -> measure n [("safeReader", safeReader), ("unsafeReader", unsafeReader), ("clockReader", clockReader),
                             ("signalled", signalled), ("largeFrame", largeFrame)]
      "stuck" -> putStrLn "ready" >> stuckCaller (n * 1000000) >>= print
      "nested" -> print (nested n)
      "roots" -> roots n
      "everywhere" -> everywhere n
      "crowd" -> crowd n
      "requests" -> requests n
      "collect" -> do
        kept <- evaluate (M.fromList [(i, i) | i <- [1 .. 300000 + n]])
        replicateM_ n collector
        print (M.foldl' (+) 0 kept)
      other -> die ("no scenario " ++ other)
    _ -> die "usage: foreign SCENARIO ROUNDS"
