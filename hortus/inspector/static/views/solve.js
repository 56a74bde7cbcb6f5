export const solve = () => null;
