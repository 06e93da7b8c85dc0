-- | @calls safe|unsafe KIND:MILLISECONDS...@ waits in each of the calls of calls.c, on a thread of its own, and prints
-- how each ends. The last is the main thread's. A negative timeout is none.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Foreign.C
import System.Environment

foreign import ccall safe "wait_in_call" safeCall :: CString -> CInt -> IO ()
foreign import ccall unsafe "wait_in_call" unsafeCall :: CString -> CInt -> IO ()

waitIn :: Bool -> String -> IO Int
waitIn safe call = do
  let (kind, rest) = break (== ':') call
  text <- newCString kind
  let milliseconds = read (drop 1 rest)
  if safe then safeCall text milliseconds else unsafeCall text milliseconds
  pure $! length call
{-# NOINLINE waitIn #-}

caller :: Bool -> String -> IO Int
caller safe call = (+ 1) <$!> waitIn safe call
{-# NOINLINE caller #-}

main :: IO ()
main = do
  mode : calls <- getArgs
  forM_ (init calls) (forkIO . (caller (mode == "safe") >=> threadDelay))
  caller (mode == "safe") (last calls) >>= threadDelay . (* 1000000)
