{-# LANGUAGE CPP #-}

-- | Lazy lists: a report of logins. The culprit is uniqueVisitors.
module Main (main) where

import Data.List
import qualified Data.Set as Set

data Login = Login { user :: String, minute :: Int, page :: String }

simulate :: Int -> [Login]
simulate count = zipWith login [0 ..] (take count (iterate next 7))
  where
    next seed = seed * 48271 `mod` 2147483647
    login at seed = Login ("user" ++ show (seed `mod` 5000 :: Int)) (at `div` 60) ("/page/" ++ show (seed `mod` 40))

uniqueVisitors :: [Login] -> [String]
#ifdef FIXED
uniqueVisitors = Set.toList . Set.fromList . map user
#else
uniqueVisitors = nub . map user
#endif

popularPages :: [Login] -> [(Int, String)]
popularPages = take 3 . sortBy (flip compare) . map (\visits -> (length visits, concat (take 1 visits))) . group . sort . map page

render :: [Login] -> [String]
render logins =
  [ "minutes: " ++ show (maximum (map minute logins))
  , "visitors: " ++ unwords (uniqueVisitors logins)
  , "pages: " ++ show (popularPages logins)
  ]

main :: IO ()
main = print (length (unlines (render (simulate 40000))))
