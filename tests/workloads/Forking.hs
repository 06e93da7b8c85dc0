-- | Children that inherit a runtime whose counters are far from zero.
--
-- > forking PARENT_MB CHILDREN CHILD_MB ENDING
--
-- The parent allocates, and then each child in turn. ENDING is how a child ends: @exit@, @kill@ or @exec@. Each process
-- prints @own PID BYTES COLLECTIONS@ last: what it did itself, by the runtime's counters.
module Main (main) where

import Control.Monad
import Data.IORef
import GHC.Stats
import System.Environment
import System.IO
import System.Mem
import System.Posix

data Pair = Pair !Int !Int !Int

-- | Each allocates 32 bytes a step.
inParent, inChild :: IORef Pair -> Int -> IO ()
inParent _ 0 = pure ()
inParent sink n = (writeIORef sink $! Pair n n 1) >> inParent sink (n - 1)
inChild _ 0 = pure ()
inChild sink n = (writeIORef sink $! Pair n n 2) >> inChild sink (n - 1)
{-# NOINLINE inParent #-}
{-# NOINLINE inChild #-}

-- | Prints what the thread has allocated, and the collections beyond the given number.
report :: Int -> IO ()
report inherited = do
  pid <- getProcessID
  count <- collections
  bytes <- getAllocationCounter
  putStrLn (unwords ["own", show pid, show (negate bytes), show (count - inherited)]) >> hFlush stdout

collections :: IO Int
collections = fromIntegral . gcs <$> getRTSStats

main :: IO ()
main = do
  [parent, children, child, ending] <- getArgs
  sink <- newIORef (Pair 0 0 0)
  inParent sink (read parent * 31250)
  replicateM_ (read children) $ do
    pid <- forkProcess $ do
      inherited <- collections
      inChild sink (read child * 31250)
      report inherited
      when (ending == "kill") (raiseSignal sigKILL)
      when (ending == "exec") (executeFile "true" True [] Nothing)
    void (getProcessStatus True False pid)
  report 0
