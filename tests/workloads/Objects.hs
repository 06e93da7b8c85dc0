{-# LANGUAGE MagicHash, UnboxedTuples #-}
-- | Heap objects of many kinds, each of which alone holds a 'Marker'. Prints @NAME ADDRESS BYTES@ for each, with the
-- runtime's own figure for its size, then @ready@, and waits for standard input to end. Run it with a nursery so large
-- that nothing moves meanwhile.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..))
import GHC.IORef
import GHC.MVar
import GHC.STRef
import GHC.Weak
import System.IO
import System.Mem

data Marker = Marker Int Int deriving Show
data Mixed = Mixed Marker Double# Int#

-- | Any pointer, kept unevaluated.
data Object = Object Any

object :: a -> Object
object value = Object (unsafeCoerce# value)

spread :: Double# -> Marker -> Int# -> Int -> Int -> String
spread d m i a b = show (D# d, m, I# i, a, b)
{-# NOINLINE spread #-}

-- | A thread that keeps the marker in a frame below an action that blocks, under many more frames.
holding :: IO () -> Marker -> IO Object
holding block marker = do
  let deep :: Int -> IO Int
      deep 0 = 0 <$ block
      deep n = (+ n) <$!> deep (n - 1)
  thread@(ThreadId raw) <- forkIO ((deep 9000 >>= print) `finally` print marker)
  let settle = threadStatus thread >>= \status -> when (status == ThreadRunning) (yield >> settle)
  Object (unsafeCoerce# raw) <$ settle

makers :: MVar () -> TVar Bool -> [(String, Marker -> IO Object)]
makers gate flag =
  [ ("constructor", \m -> object <$> evaluate (Mixed m 1.5## 2#))
  , ("thunk", pure . object . show)
  , ("function", \m -> pure $! object (\n -> show (m, n :: Int)))
  , ("application", \m -> object <$> evaluate (noinline spread 1.5## m 3#))
  , ("reference", fmap (\(IORef (STRef raw)) -> Object (unsafeCoerce# raw)) . newIORef)
  , ("mvar", fmap (\(MVar raw) -> Object (unsafeCoerce# raw)) . newMVar)
  , ("tvar", fmap (\(TVar raw) -> Object (unsafeCoerce# raw)) . newTVarIO)
  , ("weak", \m -> (\(Weak raw) -> Object (unsafeCoerce# raw)) <$> mkWeak makers m Nothing)
  , ("array", \m -> IO (\s -> case newArray# 300# m s of (# t, raw #) -> (# t, Object (unsafeCoerce# raw) #)))
  , ("small", \m -> IO (\s -> case newSmallArray# 5# m s of (# t, raw #) -> (# t, Object (unsafeCoerce# raw) #)))
  , ("bytes", \_ -> IO (\s -> case newByteArray# 33# s of (# t, raw #) -> (# t, Object (unsafeCoerce# raw) #)))
  , ("blocked", holding (readMVar gate))
  , ("retrying", holding (atomically (readTVar flag >>= (`unless` retry))))
  ]
{-# NOINLINE makers #-}

main :: IO ()
main = do
  gate <- newEmptyMVar
  flag <- newTVarIO False
  objects <- forM (zip [1 ..] (makers gate flag)) $ \(n, (name, make)) ->
    evaluate (Marker n n) >>= make >>= \made -> pure (name, made)
  performGC
  forM_ objects $ \(name, Object value) -> do
    address <- IO (\s -> case anyToAddr# value s of (# t, at #) -> (# t, I# (addr2Int# at) #))
    putStrLn (unwords [name, show address, show (8 * I# (closureSize# value))])
  putStrLn "ready" >> hFlush stdout
  _ <- isEOF
  print (length objects) >> void (tryReadMVar gate) >> readTVarIO flag >>= print
