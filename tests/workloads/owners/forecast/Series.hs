{-# LANGUAGE CPP #-}

-- | Lazy lists. The culprit is smooth, which indexes into its list.
module Series (readings, smooth, crossings, describe) where

readings :: Int -> [Double]
readings count = [sin (fromIntegral n / 50) + fromIntegral (n * 31 `mod` 17) / 40 | n <- [1 .. count]]

smooth :: [Double] -> [Double]
#ifdef FIXED
smooth values = zipWith3 (\a b c -> (a + b + c) / 3) values (drop 1 values) (drop 2 values)
#else
smooth values = [(values !! (i - 1) + values !! i + values !! (i + 1)) / 3 | i <- [1 .. length values - 2]]
#endif

crossings :: [Double] -> [Int]
crossings values = [i | (i, before, after) <- zip3 [0 ..] values (drop 1 values), before * after < 0]

describe :: [Int] -> String
describe = unlines . map (\i -> "crosses zero at " ++ show i)
