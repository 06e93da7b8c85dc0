{-# LANGUAGE OverloadedStrings #-}
-- The service of docs/slow-requests.md, which has the module Labels. It prints its port.
module Main (main) where

import Control.Concurrent
import qualified Data.ByteString.Char8 as B
import qualified Data.ByteString.Lazy.Char8 as L
import Data.IORef
import Data.List (sortOn)
import qualified Data.Map.Strict as Map
import Foreign.C
import Labels
import Network.HTTP.Types
import Network.Wai
import Network.Wai.Handler.Warp
import System.IO

foreign import ccall unsafe "crypt" c_crypt :: CString -> CString -> IO CString

checkPassword :: B.ByteString -> IO Bool
checkPassword password =
  B.useAsCString password $ \p -> B.useAsCString stored $ \s -> do
    hash <- c_crypt p s >>= B.packCString
    pure (hash == stored)
  where stored = "$2b$10$abcdefghijklmnopqrstuuJ7l0W5cVx0N1pQk3Ckq1o9Qm6m0y5dS"

cheapest :: Int -> Map.Map Int Int -> [(Int, Int)]
cheapest from = take 10 . sortOn snd . take 5000 . Map.toList . Map.dropWhileAntitone (< from)

app :: MVar () -> IORef (Map.Map Int Int) -> Application
app lock prices request respond = case pathInfo request of
  ["login"] -> withMVar lock (\_ -> checkPassword "secret") >>= answer . show
  ["search"] -> readIORef prices >>= answer . show . cheapest 100
  ["stock"] -> threadDelay 20000 >> answer "3"
  _ -> answer "ok"
  where answer = respond . responseLBS ok200 [] . L.pack

main :: IO ()
main = do
  prices <- newIORef $! Map.fromList [(k, k * 7919 `mod` 10007) | k <- [1 .. 300000]]
  lock <- newMVar ()
  (port, socket) <- openFreePort
  print port >> hFlush stdout
  runSettingsSocket defaultSettings socket (labelRequests (app lock prices))
