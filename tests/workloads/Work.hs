-- | Fixed amounts of work, and the ways in which a program can notice that it is being measured.
module Main (main) where

import Control.Monad (void)
import Data.List (foldl')
import qualified Data.Map.Strict as Map
import System.Environment (getArgs, lookupEnv)
import System.Exit (ExitCode (..), exitWith)
import System.IO (hPutStrLn, stderr)
import System.Posix.Process (exitImmediately, forkProcess, getProcessStatus)
import System.Process (rawSystem)

-- | Time and allocation are both proportional to the number of calls.
unit :: Int -> Int
unit seed = Map.size (foldl' (\m i -> Map.insert ((i * 7919 + seed) `rem` 1009) i m) Map.empty [1 .. 5000 :: Int])
{-# NOINLINE unit #-}

main :: IO ()
main = do
  arguments <- getArgs
  case arguments of
    ["units", count] -> print (sum (map unit [1 .. read count]))
    "spawn" : child : rest -> rawSystem child rest >>= exitWith
    ["fork"] -> forkProcess (pure ()) >>= void . getProcessStatus True False
    ["vanish"] -> exitImmediately ExitSuccess
    _ -> do
      appendFile "runs" "ran\n"
      print arguments
      lookupEnv "GHCRTS" >>= print
      getContents >>= putStr
      hPutStrLn stderr "to standard error"
