{-# LANGUAGE CPP #-}
{-# LANGUAGE OverloadedStrings #-}

-- | A warp handler. The culprit is leaderboard, which sorts every player for each request.
module Api (Player (..), application, leaderboard, render) where

import Data.ByteString.Builder
import Data.List (sortOn)
import Data.Ord (Down (..))
import Network.HTTP.Types
import Network.Wai

data Player = Player { nickname :: String, score :: Int }

leaderboard :: Int -> [Player] -> [Player]
#ifdef FIXED
leaderboard page players = take 10 (drop (10 * page) players)
#else
leaderboard page players = take 10 (drop (10 * page) (sortOn (Down . score) players))
#endif

render :: [Player] -> Builder
render = foldMap (\player -> stringUtf8 (nickname player) <> char7 ' ' <> intDec (score player) <> char7 '\n')

application :: IO [Player] -> IO () -> Application
application players stop request respond = case pathInfo request of
  "top" : pages -> do
    everyone <- players
    respond (responseBuilder status200 [(hContentType, "text/plain")] (render (leaderboard (length pages) everyone)))
  _ -> respond (responseLBS status200 [] "bye") <* stop
