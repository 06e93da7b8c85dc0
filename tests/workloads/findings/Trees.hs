-- | Builds trees that outlive the nursery, and walks each twice.
module Main (main) where

data Tree = Leaf | Node !Tree !Int !Tree

grow :: Int -> Int -> Tree
grow 0 _ = Leaf
grow depth n = Node (grow (depth - 1) (2 * n)) n (grow (depth - 1) (2 * n + 1))

total, largest :: Tree -> Int
total Leaf = 0
total (Node left n right) = total left + n + total right
largest Leaf = 0
largest (Node left n right) = largest left `max` n `max` largest right

main :: IO ()
main = print (sum [total tree `div` largest tree | n <- [1 .. 200], let tree = grow 18 n])
