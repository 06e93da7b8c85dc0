-- | Allocates nothing but stack chunks: @far@ goes three times as deep as @near@.
--
-- > descending ROUNDS
module Main (main) where

import Control.Exception
import Control.Monad
import System.Environment

far, near :: Int -> Int
far 0 = 0
far n = n - far (n - 1)
near 0 = 1
near n = n - near (n - 1)
{-# NOINLINE far #-}
{-# NOINLINE near #-}

main :: IO ()
main = do
  [rounds] <- getArgs
  forM_ [1 .. read rounds] $ \i -> evaluate (far (300000 + i)) >> evaluate (near (100000 + i))
