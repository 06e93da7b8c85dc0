module Integrate (State (..), simulate) where

data State a = State !a !a !a !a deriving (Show)

pull :: Floating a => a -> a -> a
pull x y = -1 / sqrt (x * x + y * y) ^ (3 :: Int)

step :: Floating a => a -> State a -> State a
step dt (State x y vx vy) = State (x + dt * vx') (y + dt * vy') vx' vy'
  where
    vx' = vx + dt * x * pull x y
    vy' = vy + dt * y * pull x y

simulate :: Floating a => Int -> a -> State a -> State a
simulate 0 _ state = state
simulate n dt state = simulate (n - 1) dt $! step dt state
