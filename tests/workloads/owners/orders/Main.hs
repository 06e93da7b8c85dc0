{-# LANGUAGE CPP #-}
{-# LANGUAGE DeriveGeneric #-}

-- | aeson: pricing orders. The culprit is taxRate, which decodes the table of rates for each order.
module Main (main) where

import Data.Aeson
import qualified Data.ByteString.Lazy as BL
import qualified Data.Map as Map
import Data.Maybe (fromMaybe)
import GHC.Generics (Generic)

data Order = Order { region :: String, net :: Int, rates :: String } deriving (Generic)

data Priced = Priced { place :: String, gross :: Int } deriving (Generic)

instance ToJSON Priced

rateTables :: Map.Map String BL.ByteString
rateTables = Map.fromList [(show year, encode (Map.fromList [("r" ++ show n, n * year `mod` 25) | n <- [1 .. 60 :: Int]])) | year <- [2020 .. 2024]]

taxRate :: Order -> Int
#ifdef FIXED
taxRate order = maybe 0 (fromIntegral . BL.length) (Map.lookup (rates order) rateTables)
#else
taxRate order = fromMaybe 0 (Map.lookup (rates order) rateTables >>= decode >>= Map.lookup (region order))
#endif

price :: Order -> Priced
price order = Priced (region order) (net order * (100 + taxRate order) `div` 100)

orders :: [Order]
orders = [Order ("r" ++ show (n `mod` 60)) n (show (2020 + n `mod` 5)) | n <- [1 .. 30000]]

main :: IO ()
main = print (BL.length (encode (map price orders)))
