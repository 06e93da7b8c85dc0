module Main (main) where

import Series

main :: IO ()
main = print (length (describe (crossings (smooth (readings 20000)))))
