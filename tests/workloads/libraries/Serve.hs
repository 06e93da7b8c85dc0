{-# LANGUAGE OverloadedStrings #-}

-- | A warp server on the loopback address, and its only client: serve ROUNDS
module Main (main) where

import Control.Monad
import qualified Data.ByteString.Char8 as B
import Network.HTTP.Types
import Network.Socket
import Network.Socket.ByteString
import Network.Wai
import Network.Wai.Handler.Warp
import System.Environment

echo :: Application
echo request respond = do
  body <- strictRequestBody request
  respond (responseLBS status200 (take 12 (requestHeaders request)) body)

post :: B.ByteString -> B.ByteString
post connection =
  B.concat ["POST /shop/cart?item=42 HTTP/1.1\r\nHost: localhost\r\n", B.concat (replicate 20 "X-Note: a few words\r\n"),
            "Connection: ", connection, "\r\nContent-Length: 5\r\n\r\nhello"]

main :: IO ()
main = do
  [rounds] <- getArgs
  let requests = B.concat (replicate 49 (post "keep-alive") ++ [post "close"])
  testWithApplication (pure echo) $ \port -> replicateM_ (read rounds) $ do
    client <- socket AF_INET Stream defaultProtocol
    connect client (SockAddrInet (fromIntegral port) (tupleToHostAddress (127, 0, 0, 1)))
    sendAll client requests
    let drain = recv client 65536 >>= \bytes -> unless (B.null bytes) drain
    drain
    close client
