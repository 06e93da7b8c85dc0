{-# LANGUAGE LambdaCase #-}
-- | Threads that wait in known ways.
--
-- > waiting states         one or more threads in each state, and one that allocates until standard input ends
-- > waiting crowd COUNT    that many threads on one MVar, likewise
-- > waiting phases ROUNDS  one thread computes, sleeps and waits on an MVar; prints the truth
-- > waiting phases ROUNDS N  the same, with waits that are N times as long
-- > waiting collecting     one thread that does nothing but collect a large heap, once it has printed @ready@
--
-- The first two print @thread ID STATE FUNCTION@ for each thread that they start, and then @ready@.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Char (isDigit)
import Data.IORef
import Data.List (foldl')
import qualified Data.Map.Strict as M
import Foreign hiding (void)
import Foreign.C
import GHC.Clock
import GHC.Conc hiding (threadWaitRead)
import System.CPUTime
import System.Environment
import System.IO
import System.IO.Unsafe
import System.Mem
import Text.Printf

foreign import ccall unsafe "pipe" cPipe :: Ptr CInt -> IO CInt
foreign import ccall unsafe "exit" cExit :: CInt -> IO ()
foreign import ccall safe "read" cRead :: CInt -> Ptr Word8 -> CSize -> IO CLong

-- | Keeps the caller's frame on the stack.
thenReturn :: IO a -> Int -> IO Int
thenReturn action n = action >> (pure $! n + 1)
{-# INLINE thenReturn #-}

onMVar, onReadMVar, underHandler :: MVar () -> Int -> IO Int
onMVar var = thenReturn (takeMVar var)
onReadMVar var = thenReturn (readMVar var)
underHandler var = thenReturn (takeMVar var `onException` tryPutMVar var ())
{-# NOINLINE onMVar #-}
{-# NOINLINE onReadMVar #-}
{-# NOINLINE underHandler #-}

onSTM :: TVar Bool -> TVar Bool -> Int -> IO Int
onSTM a b = thenReturn (atomically ((||) <$> readTVar a <*> readTVar b >>= (`unless` retry)))
{-# NOINLINE onSTM #-}

onDelay :: Int -> IO Int
onDelay n = thenReturn (threadDelay (3000000000 + n)) n
{-# NOINLINE onDelay #-}

onRead, inCall :: CInt -> Int -> IO Int
onRead fd = thenReturn (threadWaitRead (fromIntegral fd))
inCall fd = thenReturn (alloca (\buffer -> cRead fd buffer 1))
{-# NOINLINE onRead #-}
{-# NOINLINE inCall #-}

onThunk :: [Int] -> Int -> IO Int
onThunk thunk = thenReturn (evaluate thunk)
{-# NOINLINE onThunk #-}

onThrow :: ThreadId -> Int -> IO Int
onThrow target = thenReturn (killThread target)
{-# NOINLINE onThrow #-}

-- | The same answer for the same seed, through a good deal of live heap.
churn :: Int -> Int
churn seed = M.foldl' xor 0 (foldl' (\m i -> M.insert (i * 7919 `mod` 10007) (i * seed) m) M.empty [1 .. 30000])
{-# NOINLINE churn #-}

allocator :: IORef Bool -> Int -> IO Int
allocator stop wrong = do
  stopping <- readIORef stop
  seed <- evaluate (if stopping then 0 else 3)
  if stopping then pure wrong else allocator stop $! wrong + fromEnum (churn seed /= expected)
{-# NOINLINE allocator #-}

expected :: Int
expected = churn 3
{-# NOINLINE expected #-}

announce :: ThreadId -> String -> String -> IO ()
announce thread state function = do
  labelThread thread function
  printf "thread %s %s %s\n" (filter isDigit (show thread)) state function

-- | Returns once the thread has blocked. The stable pointer keeps the runtime from finding it deadlocked.
start :: String -> String -> (Int -> IO Int) -> IO ThreadId
start state function body = do
  thread <- forkIO (body 1 >>= print)
  _ <- newStablePtr thread
  announce thread state function
  let settle = threadStatus thread >>= \status -> when (status == ThreadRunning) (yield >> settle)
  thread <$ settle

states :: IO ()
states = do
  [shared, other, guarded, gate, masked] <- replicateM 5 newEmptyMVar
  [a, b] <- replicateM 2 (newTVarIO False)
  fd <- allocaArray 2 (\fds -> cPipe fds >> peek fds)
  thunk <- unsafeInterleaveIO (pure <$> onMVar gate 2)
  replicateM_ 3 (start "mvar" "onMVar" (onMVar shared))
  _ <- start "mvar" "onReadMVar" (onReadMVar other)
  _ <- start "mvar" "underHandler" (underHandler guarded)
  replicateM_ 2 (start "stm" "onSTM" (onSTM a b))
  _ <- start "delay" "onDelay" onDelay
  _ <- start "io" "onRead" (onRead fd)
  when rtsSupportsBoundThreads (void (start "foreign_call" "inCall" (inCall fd)))
  _ <- start "mvar" "onThunk" (onThunk thunk)
  replicateM_ 2 (start "black_hole" "onThunk" (onThunk thunk))
  target <- start "mvar" "onMVar" (uninterruptibleMask_ . onMVar masked)
  void (start "throw_to" "onThrow" (onThrow target))

untilInputEnds :: Int -> IO Int
untilInputEnds n = (\ended -> n + fromEnum ended) <$!> isEOF
{-# NOINLINE untilInputEnds #-}

whileAllocating :: IO () -> IO ()
whileAllocating setUp = do
  setUp
  stop <- newIORef False
  result <- newEmptyMVar
  busy <- forkIO (allocator stop 0 >>= putMVar result)
  announce busy "running" "allocator"
  myThreadId >>= \main' -> announce main' "io" "untilInputEnds"
  putStrLn "ready" >> hFlush stdout
  _ <- untilInputEnds 0
  writeIORef stop True
  takeMVar result >>= printf "wrong answers %d\n"
  -- The debug runtime fails an assertion if it shuts down with a thread waiting in throwTo.
  hFlush stdout >> cExit 0

compute, sleep :: Int -> IO Int
compute n = getMonotonicTime >>= \begin -> (+ 1) <$!> spinUntil (begin + 0.008) n
sleep n = thenReturn (threadDelay n) n
{-# NOINLINE compute #-}
{-# NOINLINE sleep #-}

spinUntil :: Double -> Int -> IO Int
spinUntil end s = getMonotonicTime >>= \now -> if now > end then pure s else spinUntil end $! spin 20000 s
{-# NOINLINE spinUntil #-}

spin :: Int -> Int -> Int
spin 0 s = s
spin n s = spin (n - 1) $! (s `xor` unsafeShiftR s 29) * 77 + 1
{-# NOINLINE spin #-}

seconds :: IO Double -> IO a -> IO Double
seconds clock action = clock >>= \before -> action >> subtract before <$!> clock

-- | Also prints, as @withheld@, the share of the time in which it would have computed but had no CPU.
phases :: Int -> Int -> IO ()
phases rounds stretch = do
  [request, reply] <- replicateM 2 newEmptyMVar
  _ <- forkIO (forever (takeMVar request >> threadDelay (12000 * stretch) >> putMVar reply ()))
  myThreadId >>= \thread -> announce thread "running" "phases"
  onCpu <- newIORef 0
  -- Reading the CPU clock invites the kernel to switch, so it is done only while computing.
  let counted n = seconds ((/ 1e12) . fromIntegral <$> getCPUTime) (compute n) >>= modifyIORef' onCpu . (+)
      parts = [counted, \_ -> void (sleep (20000 * stretch)), \n -> putMVar request () >> void (onMVar reply n)]
  times <- replicateM rounds $ forM parts $ \part -> seconds getMonotonicTime (part rounds)
  let totals = foldr1 (zipWith (+)) times
  readIORef onCpu >>= \cpu -> printf "withheld %.4f\n" ((sum (take 1 totals) - cpu) / sum totals)
  forM_ (zip ["compute", "sleep", "onMVar"] totals) $ \(name, time) ->
    printf "truth %s %.4f\n" name (time / sum totals)

collecting :: IO ()
collecting = do
  _ <- newStablePtr $! M.fromDistinctAscList [(i, i) | i <- [1 .. 2000000 :: Int]]
  putStrLn "ready" >> hFlush stdout
  forever performGC

main :: IO ()
main = getArgs >>= \case
  ["states"] -> whileAllocating states
  ["crowd", count] -> whileAllocating (newEmptyMVar >>= replicateM_ (read count) . start "mvar" "onMVar" . onMVar)
  ["phases", rounds] -> phases (read rounds) 1
  ["phases", rounds, stretch] -> phases (read rounds) (read stretch)
  ["collecting"] -> collecting
  _ -> fail "usage: waiting states | crowd COUNT | phases ROUNDS | collecting"
