main :: IO ()
main = print (length (show (product [1 .. 3000 :: Integer])))
